# judge_model grades coverage and readability from 0 to 2. Copy it to conf/judge/ for your own criteria.
rubric:
  _target_: evalkit.scoring.Rubric
  scale: 2
  # passages: true shows the judge what was retrieved.
  criteria:
    coverage: 0 misses the main points, 1 has some of them, 2 has them all.
    readability: 0 is hard to follow, 1 takes some effort, 2 is clear at first reading.
