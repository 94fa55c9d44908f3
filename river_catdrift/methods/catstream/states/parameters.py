"""Every tuned number of the states. docs/catstream.md explains the method, and docs/benchmarks.md what each part earns.

A split's *worth* is the log-likelihood that it gains, over the entropy of its two halves. Roughly, it counts
the attributes beyond the first that tell the halves apart, plus 1 if the halves last.
"""

# The sample
STRETCH = 4  # consecutive rows that are kept or dropped together
RECENT_ROWS = 256  # the latest rows are all kept
ROWS_PER_ATTRIBUTE = 96  # the budget of older rows, so that a small device has a small model
FEWEST_ROWS, MOST_ROWS = 512, 2048  # the limits of that budget
MOST_CELLS = 150_000  # rows times attributes, which bounds the time of a refit on wide rows
ROWS_PER_STATE = 32  # the budget is never less than this for each state
MEMORY = 30_000  # a state's older rows fade once it has had this many

# Attributes
MOST_CATEGORIES = 250  # the rarer values of an attribute are one
FEW_VALUES = 12  # a number with no more values than this is read as categories, unless it wanders
FEW_STEPS = 6  # values that a number must pass through in order to be a counter or a cycle
ONE_WAY = 0.9  # the share of a counter's or a cycle's steps that go forward
UNIQUE = 0.75  # the share of an id's successive values that are all different
NEAR = 0.04  # a number's few values are one level if they differ by less than this share of their size
BIN_WIDTH = 0.25  # in the number's standard deviations
JITTER = 0.3  # share of a number's variance that is added to every state's, so that jitter makes no state
JUMP = 1.5  # a number counts in full if its larger steps are this many standard deviations
VALLEY = 3.0  # or if it jumps over a valley this many times thinner than both sides,
CROSSINGS = 4  # or glides this often through one that is as much thinner again
WANDERING = 0.1  # a number that counts for less than this only wanders
REDUNDANCY = 0.5  # how much of two numbers' squared correlation within states is taken off their weights

# Is a split real?
EVIDENCE = 8.0  # nats that it must gain
# nats that a free parameter gains by chance, and by rows that are copies
OPTIMISM, COPIED_OPTIMISM = 1.5, 0.25
ORIGINAL_CELLS = 100  # narrow rows recur by themselves, so this many of their values never count as copies
LEAST_WORTH = 0.1  # below this, a split only models noise more finely
RIVALS = 5.0  # lasting counts for less if over this many attributes last for each one that the split explains
ONE_CLOUD, TWO_CLOUDS = 3.0, 6.0  # standard deviations between halves: numbers below are one cloud, above two

# Does it matter?
SHARE = 0.045  # it is broad if it gains this share of what all the states do
IN_STEP = 2.0  # the bars are this much higher if its halves keep their ratio while the stream's mix moves
# it is clear if it has this worth, or this share of the states' mean worth
CLEAR_WORTH, CLEAR_RATIO = 1.2, 0.8
APART = 0.3  # its halves are far apart if they differ outright in this share of the attributes
LASTING = 0.5  # they last if the previous row's half saves this share of their entropy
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

# Labels and names
NOISE = 0.01  # the share of a state's values that may be any other state's
NOVELTY = 4.6  # nats by which the stream as a whole must explain a row better than every state, for a -1
UNSEEN = 6.0  # nats that a value never seen counts against every state
NAME_HOLDS = 0.93  # for this share of a state's sample rows, which leaves a margin over 90% of new rows
SURE_ROWS = 16  # a condition that held for all of this many rows bars the rows that contradict it

# Refits
WARM_UP = 32  # rows before the first fit
WINDOW = 480  # rows between two reviews, and in a window of the lineage; more on a long stream
# a refit is due once more than this share of the rows fit worse than nearly all of the sample did
POOR = 0.05
PATIENCE = 8.0  # by this many rows, doubled after each such refit that changes nothing
REFIT_PRICE, REFIT_SAVINGS = 3000, 24  # in the long run one refit in this many rows, and this many in a burst

# Lives and groups
HEIR = 0.3  # the share of a state's rows that another must take to inherit its id
MISSED_VISITS = 12  # a state is dormant once this many of its visits have failed to come
USUAL_HOUR = 1 / 3  # an hour is usual for a state that spends this share of its busiest hour's time in it
SAME_MIX = 0.08  # windows whose shares differ by less than this, in total variation, are one regime
GROUP_EVIDENCE = 2.0  # nats for two states keeping their ratio, to put them in one group
