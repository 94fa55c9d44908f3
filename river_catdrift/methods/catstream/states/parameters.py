"""Every tuned number of the states.

A split's *worth* is the log-likelihood that it gains, over the entropy of its two halves. Roughly, it counts
the attributes beyond the first that tell the halves apart, plus 1 if the halves last.
"""

# The sample
STRETCH = 4  # consecutive rows that are kept or dropped together
RECENT_ROWS = 256  # the latest rows are all kept
ROWS_PER_ATTRIBUTE = 96  # of older rows, so that a small device has a small model
FEWEST_ROWS, MOST_ROWS = 512, 2048  # the limits of that budget
MOST_CELLS = 150_000  # rows times attributes, which bounds the time of a refit on wide rows
ROWS_PER_STATE = 32  # the budget grows to this, however many states there are
MEMORY = 30_000  # a state's older rows fade once it has had this many

# Attributes
MOST_CATEGORIES = 250  # the rarer values of an attribute are one
FEW_VALUES = 12  # a number with no more values than this is read as categories
FEW_STEPS = 6  # values that a number must pass through in order to be a counter or a cycle, or to wander
ONE_WAY = 0.9  # the share of a counter's or a cycle's steps that go forward
UNIQUE = 0.75  # the share of an id's successive values that are all different
NEAR = 0.04  # a number's few values are one level if they differ by less than this share of their size
CLEAR_GAP = 2.0  # a gap parts two levels if it is this many times as wide as the nearest values on each side
BIN_WIDTH = 0.25  # in the number's standard deviations
JITTER = 0.3  # share of a number's variance that is added to every state's, so that jitter makes no state
CROSSINGS = 4
ONE_CLOUD, TWO_CLOUDS = 3.0, 4.5
WANDERING = 0.1
VALLEY = 3.0
JUMP = 1.5  # a number counts in full if it has twice jumped by this many standard deviations

# Splits and merges
EVIDENCE = 8.0  # nats that a split must gain
OPT2 = 0.4
OPTIMISM = 1.5  # nats that each free parameter gains by chance
LEAST_WORTH = 0.15
SHARE = 0.045  # a split is broad if it gains this share of what all the states do
CLEAR_WORTH, CLEAR_RATIO = 1.2, 0.8  # and clear if it has this worth, or this share of the states' mean worth
APART = 0.3  # halves are far apart if they differ in this share of the attributes
LASTING = 0.5  # halves last if the previous row's half saves this share of their entropy
RIVALS = 5.0  # lasting counts for less if over this many other attributes last for each that the split explains
OWN = 0.9  # a value is a half's own if this share of the half has it, and this share of its rows are the half's
HYSTERESIS = 0.8  # states merge only at this share of the bar for a split, so that they don't come and go
FEW_STATES = 8  # a stream with no more distinct rows than this, in no order, gets a state for each
SMALLEST = 3  # rows of a state
MOST_STATES = 64

# Labels and names
NOISE = 0.01  # the share of a state's values that may be any other state's
NOVELTY = 4.6  # nats by which the stream as a whole must explain a row better than every state, for a -1
UNSEEN = 6.0  # nats that a value never seen counts against every state
SWAY = 2.5  # nats by which a state's recent share can tip a close call
NAME_HOLDS = 0.93  # for this share of a state's sample rows, which leaves a margin over 90% of new rows
SURE_ROWS = 16  # a name that held for all of this many rows bars the rows that contradict it

# Refits
WARM_UP = 32  # rows before the first fit
WINDOW = 480  # rows between two reviews of a learned stream, and in a window of the lineage
POOR = 0.02  # a refit is due once more than this share of the rows fit worse than nearly all of the sample did
PATIENCE = 8.0  # by this many rows, doubled after each such refit that changes nothing
REFIT_PRICE, REFIT_SAVINGS = 3000, 24  # in the long run one refit in this many rows, and this many in a burst

# Lives and groups
HEIR = 0.3  # the share of a state's rows that another must take to inherit its id
MISSED_VISITS = 12  # a state is dormant once this many of its visits have failed to come
USUAL_HOUR = 1 / 3  # an hour is usual for a state that spends this share of its busiest hour's time in it
SAME_MIX = 0.08  # windows whose shares differ by less than this, in total variation, are one regime
GROUP_EVIDENCE = 2.0  # nats for two states keeping their ratio, to put them in one group
TIMING, TIMED_SHARE, DEBUG, ONCE = 4, 0.002, 0, .5
TW=0.1
KEEP=1.5
BURST=.4
BYL=.1
