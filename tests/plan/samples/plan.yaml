goal: Open the café
gates: [make check]
max_parallel_workstreams: 3
auto_merge: false
workstreams:
  - id: 1.10
    description: "Write the menu: soups, // breads, ]"
    files:
      - menu/**
    estimated_complexity: low
  - id: no
    description: Price the menu
    dependencies: [1.10]
    timeout_minutes: 1.5
    allow_empty: true
  - id: 007
    command: true
    dependencies:
      - no
