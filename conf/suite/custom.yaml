# Your own golden sets; by itself, it runs the demo.
name: custom
benchmarks: [demo]
