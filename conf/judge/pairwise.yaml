# judge_model says which of two arms' replies is better, in both orders: preference. Set judge.pairwise.criteria.
pairwise:
  _target_: evalkit.scoring.Pairwise
