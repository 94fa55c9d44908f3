"""The default method's tuned numbers. docs/catstream.md and docs/watch.md explain its two halves.

A split's *worth* is the log-likelihood that it gains, over the entropy of its two halves. Roughly, it counts
the attributes beyond the first that tell the halves apart, plus 1 if the halves last.
"""

# ---- The states: the sample ----
STRETCH = 4  # consecutive rows that are kept or dropped together
RECENT_ROWS = 256  # the latest rows are all kept
ROWS_PER_ATTRIBUTE = 96  # the budget of older rows, so that a small device has a small model
FEWEST_ROWS, MOST_ROWS = 512, 2048  # the limits of that budget
MOST_CELLS = 150_000  # rows times attributes, which bounds the time of a refit on wide rows
ROWS_PER_STATE = 32  # the budget is never less than this for each state
MEMORY = 30_000  # a state's older rows fade once it has had this many

# ---- The states: attributes ----
MOST_CATEGORIES = 250  # the rarer values of an attribute are one
FEW_VALUES = 12  # a number with no more values than this is read as categories, unless it wanders
FEW_STEPS = 6  # values that a number must pass through in order to be a counter or a cycle
FORWARD = 0.9  # the share of a counter's or a cycle's steps that go forward
UNIQUE = 0.75  # the share of an id's successive values that are all different
NEAR = 0.04  # a number's few values are one level if they differ by less than this share of their size
BIN_WIDTH = 0.25  # in the number's standard deviations
JITTER = 0.3  # share of a number's variance that is added to every state's, so that jitter makes no state
JUMP = 1.5  # a number counts in full if its larger steps are this many standard deviations
VALLEY = 3.0  # or if it jumps over a valley this many times thinner than both sides,
CROSSINGS = 4  # or glides this often through one that is as much thinner again
WANDERING = 0.1  # a number that counts for less than this only wanders
NEGLIGIBLE = 0.02  # and one that counts for less than this takes no part in the search for states
REDUNDANCY = 0.5  # how much of two numbers' squared correlation within states is taken off their weights

# ---- The states: is a split real? ----
EVIDENCE = 8.0  # nats that it must gain
# nats that a free parameter gains by chance, and by rows that are copies
OPTIMISM, COPIED_OPTIMISM = 1.5, 0.25
ORIGINAL_CELLS = 100  # narrow rows recur by themselves, so this many of their values never count as copies
LEAST_WORTH = 0.1  # below this, a split only models noise more finely
RIVALS = 5.0  # lasting counts for less if over this many attributes last for each one that the split explains
ONE_CLOUD, TWO_CLOUDS = 3.0, 6.0  # standard deviations between halves: numbers below are one cloud, above two

# ---- The states: does it matter? ----
SHARE = 0.045  # it is broad if it gains this share of what all the states do
IN_STEP = 2.0  # the bars are this much higher if its halves keep their ratio while the stream's mix moves
# it is clear if it has this worth, or this share of the states' mean worth
CLEAR_WORTH, CLEAR_RATIO = 1.2, 0.8
APART = 0.3  # its halves are far apart if they differ outright in this share of the attributes
LASTING_WORTH = 0.5  # they last if the previous row's half saves this share of their entropy
# a value is a half's own if this share of the half has it, and this share of its rows are the half's
OWN = 0.9
# they come and go apart if their ratio varies by this many standard deviations more than by chance
TIMING = 3.5
# such halves need only this share, or to last with this of the mean worth
TIMED_SHARE, TIMED_RATIO = 0.002, 0.4
HYSTERESIS = 0.8  # states merge only this far below the bars, so that they don't flicker
FEW_STATES = 8  # a stream with no more distinct rows than this, in no order, gets a state for each
SMALLEST = 3  # the fewest rows of a state
MOST_STATES = 64  # beyond these, none is split

# ---- The states: labels and names ----
NOISE = 0.01  # the share of a state's values that may be any other state's
NOVELTY = 4.6  # nats by which the stream as a whole must explain a row better than every state, for a -1
UNSEEN = 6.0  # nats that a value never seen counts against every state
NAME_HOLDS = 0.93  # for this share of a state's sample rows, which leaves a margin over 90% of new rows
SURE_ROWS = 16  # a condition that held for all of this many rows bars the rows that contradict it

# ---- The states: refits ----
FIRST_FIT = 32  # rows before the first fit
WINDOW = 480  # rows between two reviews, and in a window of the lineage; more on a long stream
# a refit is due once more than this share of the rows fit worse than nearly all of the sample did
POOR = 0.05
MOST_STRAIN = 8.0  # by this many rows, doubled after each such refit that changes nothing
# Once this share of the stream is new, a refit reads every attribute and tries every state again. Another mix of
# states helps to tell them apart, so then it is sooner.
THOROUGH, THOROUGH_IF_SHIFTED = 0.25, 0.05
TURNOVER = 0.1  # until then, only those in which this share of the rows is new, or some fit poorly
REFIT_PRICE, REFIT_SAVINGS = 3000, 16  # in the long run one refit in this many rows, and this many in a burst

# ---- The states: lives and groups ----
HEIR = 0.3  # the share of a state's rows that another must take to inherit its id
MISSED_VISITS = 12  # a state is dormant once this many of its visits have failed to come
USUAL_HOUR = 1 / 3  # an hour is usual for a state that spends this share of its busiest hour's time in it
SAME_MIX = 0.08  # windows whose shares differ by less than this, in total variation, are one regime
GROUP_EVIDENCE = 2.0  # nats for two states keeping their ratio, to put them in one group

# ---- The states: how odd a row is ----
LANDMARKS, DRAWN_LANDMARKS = 128, 12  # a row's distance is to the nearest of so many, drawn from so many
SURVEY_ROWS = 2048  # the landmarks are chosen afresh after this many rows, and sooner in a young stream
SURVEYED_ROWS = 1024  # of the sample, at most, show which values are rare and which go together
LEAST_VARIETY = 0.1  # two rows are taken to differ in an attribute at least this often
RARE_SHARE = 0.01  # a rarer value is a surprise, and so is a number beyond all but this share
RARE_PRICE = 1.5  # spreads of the distance, for each nat of that surprise or standard deviation beyond
CLASH_PRICE = 0.7  # and for each spread of the clashes between a row's values
CLASH_BAND = 0.5  # standard deviations within which numbers count as one value there
MOST_PAIRS = 2048  # of attributes; a wider row has only some of its pairs looked at
LEAST_SPREAD, LEAST_CLASH = (
    0.5,
    0.5,
)  # the least spreads of the distance and the clashes, where rows hardly differ

# ---- The watch: reading a column ----
FIRST_READING, WARM_UP = 32, 96  # rows before the columns are read, and before any is tested
FEWEST_REFERENCE_ROWS = 200  # before the watch can be frozen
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
PLAIN_DEGREES = 8.0  # the same for a signal that has shown itself independent
UNSEEN_RUNS, UNSEEN_BURSTS = 3.0, 8.0  # what is not yet known of a flag weighs as much as so many of each
FEWEST_RUNS = 4  # before their lengths say what is usual
INDEPENDENT = 1.5  # rows; a signal with no longer swings counts as independent
FEWEST_SWINGS = 4.0  # that the past must span, before its level is known
FEWEST_DEGREES = 12.0  # of freedom, however slowly a signal wanders
# standard deviations of windows and of rows, however little is known
HIGHEST_BAR, HIGHEST_ROW_BAR = 10.0, 20.0
MARGIN, WIDEST_MARGIN = 1.3, 3.0  # news is this much further out than the record, and more with heavy tails
ROW_CAUTION = 2.0  # times the bar for a window's rise, which rests on just its two ends
SELDOM, SPELL_CAUTION = 0.05, 1.5  # times the bar for what comes seldom and in spells, which have a long tail
SPELL_ROWS = 4.0  # of its longest swing, from which a signal comes in spells
BURST_ROWS = 64  # whatever comes seldom may yet come in a burst this long
STICKY_VARIANCE = 2.4  # added by each row that values stay longer: 2 by theory, and more for the long tail
RUN_MARGIN = 2.0  # the widest for the length of a run
MEAN_MARGIN = 1.35  # the widest for the mean of a number, which may not rest on one row
CYCLE_FLOOR = 0.4  # of the bar for independent rows must be passed, however even a number's cycle is
# under this share of a normal signal's record, after so many tries, is a bound
BOUNDED, BOUNDED_TRIES = 0.6, 100
FILLED, TWO_LEVELS = (
    0.3,
    0.6,
)  # of the variance that its range allows gives a number, or its means, sharp edges
SHARPEST_EDGE = 0.25  # of the range, by which news lies beyond such an edge at least
LEAST_STEPS = 2.5  # of its smallest, for a number that mostly stands still
LEAST_RATE = 0.25  # of a counter's rate, or of a gauge that has not moved yet
LEAST_PACE = 1.6  # times as many or as few rows
LEAST_SHIFT = 0.06  # of the rows must move between clusters
LEAST_MISFIT = 0.2  # nats a row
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
LINGERING = 4096  # rows for which the end of one is still looked for, if no alarm would tell of it
PATIENCE = 24  # usual rows, at least, before an incident is over
CLEAN_BREAK = 4.0  # standard deviations between the old level and a new one that replaces it
STEADY_ROWS = 32  # a column whose swings are no longer can be learned afresh from its new normal
KNOWN_ROWS, KNOWN_HOURS = 2000, 168  # after either, enough is known to call an incident rare
RARE = 0.1  # of the stream's past; a longer incident is learned
REGULAR = 0.1  # by how much a cycle's periods may differ
FREQUENT_VISITS, FREQUENT_ROWS = 3, 5000  # so many brief visits in so many rows are routine
FREQUENT_SHARE = 0.15  # and so is a regime that keeps coming back for this share of the rows
