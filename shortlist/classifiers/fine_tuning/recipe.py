"""How much training some rows get, and how long that takes."""

MOST_ROWS = 100_000
TEXT_TOKENS = 128  # of a longer text, training reads only so many
TOTAL_TOKENS = 3_000_000  # in all epochs together
MOST_THREADS = 8  # a batch is too small to share out further

DEFAULT_COST = 10_616_832  # the default encoder's multiplications a token
CHARACTERS_A_TOKEN, MARKS = 4.3, 2
# Of the default encoder on one core of a 2.6 GHz Xeon.
TOKEN_SECONDS, STEP_SECONDS, START_SECONDS = 0.00055, 0.04, 8
CORE_GAIN = 0.7  # a guess: twice the cores are 2 ** CORE_GAIN times as fast


def epochs(rows: int, tokens: float) -> float:
    """Training takes six epochs for 300 rows and three from 5,000 on, within TOTAL_TOKENS."""
    return min(max(3, round(25 / rows**0.25)), 8, TOTAL_TOKENS / tokens)


def batch_rows(rows: int, tokens: float) -> int:
    """A step costs as much as some 70 tokens, so many short texts share it."""
    return 32 if rows >= 4000 and tokens <= 32 * rows else 16


def learning_rate(width: int) -> float:
    """A network twice as wide as the default bears a quarter of its rate."""
    return 1.5e-4 * (384 / width) ** 2


def frozen_layers(layers: int) -> int:
    """Tuning the lowest third would take longer and gain nothing."""
    return layers // 3


def threads() -> int:
    from joblib import cpu_count  # Unlike os.cpu_count, it knows a container's limit.

    return min(cpu_count(only_physical_cores=True), MOST_THREADS)


def estimate_seconds(texts: int, mean_characters: float, encoder_cost: int = DEFAULT_COST) -> float:
    """A rough time for `fine_tune` on this machine's idle processor, without any download."""
    rows = min(max(texts, 1), MOST_ROWS)
    tokens = rows * min(mean_characters / CHARACTERS_A_TOKEN + MARKS, TEXT_TOKENS)
    epoch = tokens * TOKEN_SECONDS + rows / batch_rows(rows, tokens) * STEP_SECONDS
    on_one_core = epochs(rows, tokens) * epoch * encoder_cost / DEFAULT_COST
    return START_SECONDS + on_one_core / threads() ** CORE_GAIN
