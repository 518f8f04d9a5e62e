"""What the sample and the scores show: about a night, a window of nights, a period and an epoch."""
