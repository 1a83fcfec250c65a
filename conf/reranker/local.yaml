# A cross-encoder on this machine; needs the `local` extra.
_target_: evalkit.systems.Reranker
name: cross-encoder/ms-marco-MiniLM-L6-v2
