"""Train a student on one device or many. It takes the arguments of `kddaug train`.

accelerate launch trainers/train.py CORPUS --out MODEL --config trainers/kddaug/students/updn.yaml
accelerate launch trainers/train.py CORPUS --out MODEL --config trainers/kddaug/students/updn.yaml --augmented basic
"""

import sys

from kddaug_hf.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
