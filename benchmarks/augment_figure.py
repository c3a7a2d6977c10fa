"""Draw the picture in docs/augment.md: python benchmarks/augment_figure.py docs/images/augment.png"""

import itertools
import sys
import textwrap

from matplotlib.figure import Figure

import realcomm_data as rc
from realcomm_data.audio.decode import RATE
from realcomm_data.demo.voices import speak

augment, voice = rc.Augment(), speak("figure")
figure = Figure(figsize=(12, 3.2), layout="constrained")
panels = figure.subplots(1, 5, sharey=True)
for axes, scenario in zip(panels, augment.recipe["scenarios"], strict=True):
    plan = next(plan for plan in map(augment.draw, itertools.count()) if plan["scenario"] == scenario)
    axes.specgram(augment.apply(plan, voice, RATE) + 1e-9, NFFT=512, Fs=RATE, noverlap=432, vmin=-110, vmax=-35)
    steps = ", ".join(step.get("name", step["operation"]) for step in plan["steps"])
    axes.set_title(scenario, fontweight="bold")
    axes.set_xlabel("seconds\n" + textwrap.fill(steps, 32), fontsize=9)
panels[0].set_ylabel("Hz")
figure.savefig(sys.argv[1], dpi=80)
