# @package _global_
# A service's logs, with no gold, as `evalkit audit` runs them; set benchmark.path.
defaults:
  - override /scenario: single
  - override /system: recorded

benchmark:
  _target_: evalkit.benchmarks.Logs
  name: logs
  path: ???
  scorers:
    audit: {_target_: evalkit.scoring.RuleAudit}

system:
  _target_: evalkit.systems.Logged
  path: ${benchmark.path}
  encoding: ${oc.select:benchmark.encoding,utf-8}
  sheet: ${oc.select:benchmark.sheet,null}
  columns:
    reply: ${oc.select:benchmark.columns.answer,null}
    passage_texts: ${oc.select:benchmark.columns.contexts,null}
