# judge_model says whether each reply gives the gold answer: judge_accuracy.
correctness:
  _target_: evalkit.scoring.Correctness
