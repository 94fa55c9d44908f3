"""The default method's tuned numbers. None of them depends on a column's unit."""

# ---- The watch: reading a column ----
FIRST_READING, WARM_UP = 32, 96  # rows before the columns are read, and before any is tested
MAX_VALUES = 128  # a column with more has only its heaviest values followed
MAX_PAIRS = 384  # of a value and the one before it
MANY_NEW = 16  # attributes that began within the last 1,024 rows; then one that comes once is not watched
FEW_NUMBERS = 12  # a column with more distinct numbers is a measure, unless each of them recurs
HEAVY_SHARE = 0.02  # from here, a value of a many-valued column, or one that a number rests at, has a signal
REPEAT_ROWS, NOVEL_ROWS = 16, 256  # among many values, a repeat is this near, and a new one is not this near
ONE_WAY, FEWEST_COUNTS = 0.9, 6  # a counter makes this share of its moves one way, and at least this many
GAUGES = ("battery", "voltage", "linkquality", "rssi", "humidity", "temperature", "pressure")

# ---- The watch: the bar ----
TESTS_PER_SIGNAL = 8.0  # windows overlap, so all lengths together are worth this many independent tests
FEWEST_WINDOWS = 5.0  # side by side, before their variance is trusted
# of freedom per window; a flag has most of its variance from its share
NUMBER_DEGREES, FLAG_DEGREES = 1.5, 5.0
UNSEEN_RUNS, UNSEEN_BURSTS = 3.0, 8.0  # what is not yet known of a flag weighs as much as so many of each
FEWEST_RUNS = 4  # before their lengths say what is usual
INDEPENDENT = 1.5  # rows; a signal with no longer swings counts as independent
FEWEST_SWINGS = 4.0  # that the past must span, before its level is known
FEWEST_DEGREES = 12.0  # of freedom, however slowly a signal wanders
# standard deviations of windows and of rows, however little is known
HIGHEST_BAR, HIGHEST_ROW_BAR = 10.0, 20.0
MARGIN, WIDEST_MARGIN = 1.3, 3.0  # news is this much further out than the record, and more with heavy tails
MEAN_MARGIN = 1.35  # the widest for the mean of a number, which may not rest on one row
CYCLE_FLOOR = 0.4  # of the bar for independent rows must be passed, however even a number's cycle is
# under this share of a normal signal's record, after so many tries, is a bound
BOUNDED, BOUNDED_TRIES = 0.6, 100
LEAST_STEPS = 2.5  # of its smallest, for a number that mostly stands still
LEAST_RATE = 0.25  # of a counter's rate, or of a gauge that has not moved yet
LEAST_PACE = 1.6  # times as many or as few rows
PAUSE = 5.0  # usual gaps; a step across a longer one says nothing
MINGLING = 0.12  # of rows must change cluster, for the clusters to raise alarms of their own
ODD_NATS = 2.5  # a value is odd in a cluster if it is this much less likely than the cluster's usual one
CLOSED_ROWS, CONSTANT_ROWS = 1000, 256  # after these, one row with a new value is news; sooner in a constant
STICKIEST = 16.0  # rows that a value of which little is known is taken to stay, at most
RARE_VALUE = 3  # runs; where two values have had fewer, others are yet to come
GENERATION_ROWS, GENERATION_DAYS = 32_768, 21  # the past is remembered for one to two of these

# ---- The watch: hours of the day ----
HABIT_DAYS = 7  # before the hours are known
ODD_HOURS = 2.5  # wholly unusual hours that make a changed routine
HOUR_FADE = 0.93  # of that count, each hour

# ---- The watch: incidents ----
SUPPORT = 12.0  # squared standard deviations at which another signal counts as having moved too
CAUTION = 2.0  # there, the swings of a signal count this many times
SEPARATE = 20.0  # squared standard deviations at which two onsets count as different
LASTING = 400  # rows after which a change is the new normal
PATIENCE = 24  # usual rows, at least, before an incident is over
CLEAN_BREAK = 4.0  # standard deviations between the old level and a new one that replaces it
STEADY_ROWS = 32  # a column whose swings are no longer can be learned afresh from its new normal
KNOWN_ROWS, KNOWN_HOURS = 2000, 168  # after either, enough is known to call an incident rare
RARE = 0.1  # of the stream's past; a longer incident is learned
REGULAR = 0.1  # by how much a cycle's periods may differ
FREQUENT_VISITS, FREQUENT_ROWS = 3, 5000  # so many brief visits in so many rows are routine
FREQUENT_SHARE = 0.15  # and so is a regime that keeps coming back for this share of the rows
