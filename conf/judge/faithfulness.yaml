# judge_model checks each claim of a reply against its passages: faithfulness.
faithfulness:
  _target_: evalkit.scoring.Faithfulness
