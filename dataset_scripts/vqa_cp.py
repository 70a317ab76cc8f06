"""VQA-CP v1 or v2, from the official download to a published corpus.

    python dataset_scripts/vqa_cp.py DOWNLOAD --out CORPUS [--repo org/name --version v1.0]

DOWNLOAD holds the four vqacp_v1_*.json or vqacp_v2_*.json files, and the features and vocabularies that
vqa_v2.py lists. VQA-CP has no validation split: to choose settings without its test split, add
`--validation 0.05`. Its files state no licence, so the card states none unless you give `--license`.
"""

from publishing import publish

CREDIT = (
    "VQA-CP (Agrawal, Batra, Parikh and Kembhavi, CVPR 2018), a new split of VQA (Antol et al., ICCV 2015; "
    "Goyal et al., CVPR 2017), on pictures from COCO (Lin et al., ECCV 2014)"
)

if __name__ == "__main__":
    raise SystemExit(publish(__doc__, "vqacp_v[12]_train_questions.json*", CREDIT))
