# Contracts and case law.
name: legal
benchmarks: [contracts]
