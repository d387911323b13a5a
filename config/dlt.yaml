# Reads what a dlt pipeline prints. docs/systems/formats.md says what it has to print.
formats:
  - name: dlt
    rules:
      - regex: '^Starting a run$'
        event: start
        set: {serial: true}
      # With progress="log". These rows have been read, but not loaded. dlt's own tables start with _.
      - regex: '^(?<stream>[^\s_]\S*): (?<done>\d+)  \| Time: '
        event: progress
      - regex: '^Pipeline \S+ load step (finished|completed) in (?<phases_ms.storage>\d.*)'
        event: batch
        set: {partial: true}
      # With raise_on_failed_jobs off, a run goes on without the rows of a job that failed, and still lists them.
      - regex: '^Load package .+ and contains \d+ (?<code>FAILED) job'
        event: error
        set: {side: storage, class: rejected}
      - regex: '^Load package .+ and contains \d+ FAILED job'
        event: uncounted
      - regex: '^Load package .+ and contains \d+ FAILED job'
        event: loss
        set: {code: load_failed}
      # These are printed only once the load has ended.
      - regex: '^- (?<stream>[^\s_]\S*): (?<count>\d+) row\(s\)$'
        event: written
      # A run that loads what a failed one left behind does not say how many rows that held.
      - regex: '^Loaded only pending packages$'
        event: uncounted
      - regex: '^(Load package .+ is NORMALIZED|No data found to normalize|Loaded only pending packages$)'
        event: end
        set: {status: completed}
      # Older releases, such as 1.5, call a step a stage.
      - regex: '^dlt\.\S+\.(?<code>PipelineStepFailed): .*(step=|at stage )extract'
        event: error
        set: {side: source}
      - regex: '^dlt\.\S+\.(?<code>PipelineStepFailed): .*(step=|at stage )normalize'
        event: error
        set: {side: process}
      - regex: '^dlt\.\S+\.(?<code>PipelineStepFailed): .*(step=|at stage )(load|sync)'
        event: error
        set: {side: storage}
      - regex: '^dlt\.\S+\.PipelineStepFailed: '
        event: end
        set: {status: failed}
