"""How many held-out questions the check for sensitive ones holds back: `python -m benchmarks.sensitive [FILE]`."""

import sys
from pathlib import Path

import yaml

from kddaug_hf.text.sensitive import sensitive_among


def main(path: Path) -> None:
    for kind, questions in yaml.safe_load(path.read_bytes()).items():
        held = sensitive_among(questions)
        print(f"{kind}: {len(held)} of {len(questions)} held back")
        for question in questions:
            if (question in held) != (kind == "sensitive"):
                print(f"  wrong: {question}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("sensitive_questions.yaml"))
