# @package _global_
# A BEIR collection: benchmark.path=FOLDER_OR_ZIP, or benchmark.datasets=scifact; several make a mix.
defaults:
  - override /suite: retrieval
  - override /scenario: retrieval
  - override /ingest: text

benchmark:
  _target_: evalkit.benchmarks.Beir
  name: beir
  url: https://public.ukp.informatik.tu-darmstadt.de/thakur/BEIR/datasets
  checksums:
    fever: md5:5a818580227bfb4b35bb6fa46d9b6c03
    fiqa: md5:17918ed23cd04fb15047f73e6c3bd9d9
    hotpotqa: md5:f412724f78b0d91183a0e86805e16114
    nfcorpus: md5:a89dba18a62ef92f7d323ec890a0d38d
    quora: md5:18fb154900ba42a600f84b839c173167
    trec-covid: md5:ce62140cb23feb9becf6270d0d1fe6d1
    scifact: md5:5f7d1de60b170fc8027bb7898e2efca1
    nq: md5:d4d3d2e48787a744b6f6e691ff534307
  top_k: 100
  scorers:
    ranking:
      _target_: evalkit.scoring.Ranking
      measures: [ndcg@10, recall@10, recall@100, precision@10, map@100, mrr@10, hit@3]
      ignore_own_id: true
