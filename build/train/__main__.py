"""Trains the model that finds a page's content: `RELAY_CORPUS=... python -m build.train`."""

import argparse
import os
from pathlib import Path

# Sums then come out the same on every run. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from build.train.fit import fit, training_examples
from relay.extract.html import model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(model.__file__).with_name(model.FILE))
    arguments = parser.parse_args()
    examples = training_examples()
    arguments.output.write_bytes(model.encode(fit(examples)))
    print(f"Wrote {arguments.output} from {sum(each.is_original for each in examples):,} pages.")


if __name__ == "__main__":
    main()
