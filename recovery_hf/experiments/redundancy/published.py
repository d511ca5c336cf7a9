"""What the paper reports, to stand beside our results."""

from typing import NamedTuple


class PaperTask(NamedTuple):
    title: str
    train_items: int
    items: int
    mean_words: float
    sentences: int
    finding: str


# Table 2, and what the text says of figures 2, 5 and 6. The paper prints no numbers for those.
PAPER_TASKS = {
    "sst2": PaperTask("SST-2", 67349, 872, 16.912, 915, "almost flat; no notable slope"),
    "mrpc": PaperTask("MRPC", 3668, 408, 17.512, 1162, "almost flat"),
    "qqp": PaperTask("QQP", 363846, 40430, 10.480, 87635, "sensitive"),
    "rte": PaperTask("RTE", 2490, 277, 16.772, 943, "near random at low PMI"),
    "copa": PaperTask("COPA", 400, 100, 5.991, 300, "among the two steepest"),
    "boolq": PaperTask("BoolQ", 9427, 3270, 19.677, 18614, "among the two steepest"),
    "winogrande": PaperTask("WinoGrande", 40398, 1267, 17.062, 1515, "the only intercept in the ROPE"),
}
GRAMMAR_ACCURACY = {"A": 0.948, "B": 0.506}
PMI_EFFECT = "1.87 [−0.09, 3.67], SE 0.91; ROPE > 0.999"
CONTROL_ACCURACY = 0.3


def title(task: str) -> str:
    return PAPER_TASKS[task].title if task in PAPER_TASKS else task
