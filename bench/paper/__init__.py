"""The experiments of Li, Qian, Wang and Liu, with a verdict on each claim."""
