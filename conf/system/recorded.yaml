# Replies produced elsewhere; set system.path to rows of id and reply, or to a TREC run.
_target_: evalkit.systems.Recorded
path: ???
