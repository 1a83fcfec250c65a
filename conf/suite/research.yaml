# Open-domain questions over web pages and Wikipedia.
name: research
benchmarks: [crag, frames]
