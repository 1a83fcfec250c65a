# Two services, builds or recordings: baseline_system against system.
name: versus
arms:
  baseline: {system: baseline_system}
  rag: {system: system}
