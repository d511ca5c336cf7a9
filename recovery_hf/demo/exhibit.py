from recovery_hf.demo.config import demo_config as find_exhibit  # noqa: F401
