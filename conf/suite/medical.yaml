# Medical question answering and retrieval.
name: medical
benchmarks: [medxpertqa, mirage, cure]
