"""GQA, from the official download to a published corpus with template questions from its scene graphs.

    python dataset_scripts/gqa.py DOWNLOAD --out CORPUS [--repo org/name --version v1.0]

DOWNLOAD holds sceneGraphs.zip, the train, val and testdev *_balanced_questions.json files of
questions1.2.zip, and any images. Leave out that archive itself, whose other files repeat these questions.
"""

from publishing import publish

CREDIT = "GQA (Hudson and Manning, CVPR 2019), on scene graphs from Visual Genome (Krishna et al., IJCV 2017)"

if __name__ == "__main__":
    raise SystemExit(publish(__doc__, "train_sceneGraphs.json*", CREDIT, "--recipe", "templates"))
