from __future__ import annotations

from river import base

from ..base import Learner
from ..cluster.catstream import CatStreamView
from ..methods.catstream.engine import CatStreamEngine


class CatAnomaly(CatStreamView, Learner[CatStreamEngine], base.AnomalyDetector):
    """Scores how odd each row of a categorical or mixed stream is, with nothing to encode, scale or tune.

    A row is odd if few rows are like it, if its values seldom go together, or if it holds a rare value. An anomaly
    that recurs stays odd until it is common. About one row in ten scores above 0.25, and a row above 0.5 fits no
    cluster at all. Scores are 0 for the first 32 rows. The arguments are those of `cluster.CatStream`, which gives
    the same scores.

    Examples
    --------
    >>> from river_catdrift import anomaly
    >>> idle, busy = {"pump": "off", "flow": "none"}, {"pump": "on", "flow": "high"}
    >>> dry = {"pump": "on", "flow": "none"}
    >>> detector = anomaly.CatAnomaly()
    >>> for x in ([idle] * 30 + [busy] * 20 + [dry]) * 20:
    ...     detector.learn_one(x)
    >>> detector.score_one(busy) < 0.25 < detector.score_one(dry)
    True
    >>> detector.explain_one({"pump": "on", "flow": "reversed"}).reasons[0].value
    'reversed'

    References
    ----------
    [^1]: Sugiyama and Borgwardt (2013). Rapid distance-based outlier detection via sampling. Advances in Neural
        Information Processing Systems 26.
    """
