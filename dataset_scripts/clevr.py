"""CLEVR, from the official download to a published corpus.

    python dataset_scripts/clevr.py DOWNLOAD --out CORPUS [--repo org/name --version v1.0]

DOWNLOAD holds CLEVR_v1.0.zip or CLEVR_v1.0_no_images.zip, unpacked or not.
"""

from publishing import publish

CREDIT = "CLEVR (Johnson, Hariharan, van der Maaten, Fei-Fei, Zitnick and Girshick, CVPR 2017)"

if __name__ == "__main__":
    raise SystemExit(publish(__doc__, "CLEVR_train_scenes.json*", CREDIT, "--license", "cc-by-4.0"))
