"""VQA v2, from the official download to a published corpus.

    python dataset_scripts/vqa_v2.py DOWNLOAD --out CORPUS [--repo org/name --version v1.0]

Put into DOWNLOAD, zipped or not, in any subfolders:
  - the training and validation questions and annotations from visualqa.org;
  - bottom-up features of train2014 and val2014 that name their objects: ten-column TSV files, or the
    KDDAug authors' .pth files;
  - Visual Genome's objects_vocab.txt and attributes_vocab.txt, from the bottom-up-attention repository;
  - if you like, the COCO pictures, and the test questions together with test2015's features.
"""

from publishing import publish

CREDIT = (
    "VQA v2 (Goyal, Khot, Summers-Stay, Batra and Parikh, CVPR 2017), on pictures from COCO (Lin et al., ECCV 2014)"
)

if __name__ == "__main__":
    raise SystemExit(publish(__doc__, "v2_OpenEnded_mscoco_train2014_questions.json*", CREDIT))
