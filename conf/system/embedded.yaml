# Built in, with no server: page-aware chunks, BM25 and cited answers.
_target_: evalkit.systems.Embedded
