"""Compares `measure_turns` with HarperValleyBank's turn times. Usage: python tests/turn_agreement.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from realcomm_data.training.turns import ROLES, measure_turns, turn_features


def agreement(folder):
    """FOLDER holds the calls, caller left, and turns.csv with file, role, start_s, end_s and text."""
    found = measure_turns(folder, "left")
    published = pd.read_csv(folder / "turns.csv", keep_default_na=False)
    published = published[published["text"].str.replace(r"\[(noise|baby|laughter)\]", "", regex=True).str.strip() != ""]
    lines = []
    for call in found.calls.itertuples():
        theirs = _sides(published[published["file"] == f"{call.id}.flac"])
        truth, heard = _frames(theirs), _frames(_sides(found.speech[found.speech["id"] == call.id]))
        line = {"id": call.id, "precision": len(truth & heard) / len(heard), "recall": len(truth & heard) / len(truth)}
        for name in ("caller_delay_s", "agent_delay_s"):
            line |= {name: getattr(call, name), f"published_{name}": turn_features(*theirs)[name]}
        lines.append(line)
    return pd.DataFrame(lines)


def _sides(table):
    return [table[table["role"] == role][["start_s", "end_s"]].to_numpy() for role in ROLES]


def _frames(sides):
    return {
        (n, frame) for n, side in enumerate(sides) for span in side for frame in range(*np.rint(span * 100).astype(int))
    }


if __name__ == "__main__":
    table = agreement(Path(sys.argv[1]))
    print(table.round(2).to_string(index=False), table[["precision", "recall"]].mean().round(3).to_string(), sep="\n")
