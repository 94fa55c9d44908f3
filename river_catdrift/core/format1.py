"""The fields of each part of format 1. Later formats list theirs in each stored state."""

FIELDS = {
    "attribute": "name tokens values edges spans",
    "born": "row key time cluster name",
    "catstream": (
        "events drifts n_drifts lineage encoder waiting n_done fitter roster regimes schedule fit "
        "labeller monitor stepped block block_end tidied_at n_strangers rows_per_false_alarm"
    ),
    "codebook": "attributes set_aside on_trial",
    "dcstream": (
        "events drifts n_drifts lineage window_size scaling drift_threshold expiry_threshold max_k "
        "max_micro_clusters max_subsets merge_threshold outlier_factor split_size split_threshold rng "
        "macro_seed space repository buffer start window_labels window_summary overflowed"
    ),
    "dcstream.documents": "n_documents frequency index usage",
    "dcstream.entry": "first_seen last_seen id weight expired distinct",
    "dcstream.numbers": "shared_spread median spread sample priority extremes index usage",
    "dcstream.repository": "entries summaries next_id",
    "dcstream.summaries": "n mean variance",
    "dcstream.window_summary": (
        "monotonous subsets micro_clusters novel outliers splits merges expired returned"
    ),
    "dormant": "row key time cluster name",
    "drift": "row key time onset kind shares values magnitude gradual seen_before routine hours",
    "encoder": "literal categories codebook edition slots spellings",
    "evolved": "row key time cluster name parent distance",
    "fit": "codebook counts sizes costs ids",
    "fit_test": "usual_leads tables inflation earlier previous",
    "fitter": "schema recent memory",
    "habit": "since last n_visits by_hour new",
    "habits": "habits minute quiet_until",
    "interval": "low high",
    "kmodes": (
        "events drifts n_drifts lineage encoder waiting n_done n_clusters window_size rng codes labels "
        "ids first_seen restarted_at"
    ),
    "labelled": "row key time cluster",
    "labeller": "fit sway",
    "lineage": "windows events outline period_rows stamps stamp_stride",
    "mddl": (
        "events drifts n_drifts lineage encoder waiting n_done n_clusters window_size outlier_threshold "
        "level evolution_threshold use_thresholds recluster rng members places ids next_id n_windows "
        "shares window_labels names seen"
    ),
    "memory": "tokens codes lanes settled fresh traffic visits periods",
    "merged": "row key time cluster name sources",
    "monitor": "calm_since shares values fits",
    "outlier": "row key time x",
    "recent": "tokens codes lanes repeats unsettled n_unsettled",
    "regimes": "counts observed regimes start heading heading_row levels",
    "rejected": "row key time reason line topic sample",
    "representatives": "ids sizes codebook counts",
    "returned": "row key time cluster name",
    "rhythm": "first last lag silent n_pauses longest lapses",
    "roster": (
        "next_id first_seen last_seen rates dormant recent window_start window_lanes window_drift "
        "window_links"
    ),
    "schedule": "last gap next credit strain patience",
    "schema": "declared set_aside trails creeping pardoned",
    "set_aside": "row key time attribute reason",
    "share_change": "cluster before after name",
    "share_test": "inflation totals fits n_steps",
    "silent": "row key time silence usual",
    "split": "row key time cluster name into",
    "trait": "attribute value inside outside",
    "value_change": "attribute value before after cluster given",
    "value_test": "owners inflations of_rows watched n_tests total pending n_blocks",
    "window": "start end sizes outliers representatives drift reclustered links",
}
