# MMLongBench-Doc's protocol, in which judge_model shortens each reply for the rules: extracted_accuracy.
short_answer:
  _target_: evalkit.scoring.ShortAnswer
