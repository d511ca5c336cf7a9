from recovery_hf.report.page import SENTENCE, findings_list  # noqa: F401
from recovery_hf.report.plots import bars  # noqa: F401
