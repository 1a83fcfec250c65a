# A later choice wins: the command line, the experiment, the benchmark, the scenario, then these.
defaults:
  - _self_
  - suite: custom
  - model: anthropic/claude-sonnet-5.6
  - model@native_model: anthropic/claude-opus-4.7
  - model@vision_model: anthropic/claude-sonnet-5.6
  - model@judge_model: anthropic/claude-sonnet-5.6
  - system: embedded
  - system@baseline_system: null
  - reranker: null
  - judge: null
  - ingest: text
  - scenario: head-to-head
  - benchmark: null
  - experiment: null
  # Hydra's logs would repeat the overrides.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run:
  label: ""

hydra:
  output_subdir: null
  job:
    name: evalkit
    chdir: false
  run:
    dir: outputs/${suite.name}/${benchmark.name}/${run_name:${run.label}}
  sweep:
    dir: outputs/sweeps/${run_name:${run.label}}
    subdir: ${hydra.job.num}
