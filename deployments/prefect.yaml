# Deploys a monitor's three flows to a work pool. Set CPPOL_MONITOR to its absolute path or s3:// URL, then:
#   prefect deploy --all --prefect-file deployments/prefect.yaml
name: cppol

# cppol is installed where the worker runs, so there is no code to fetch.
pull: []

definitions:
  pool: &pool
    name: cppol
  monitor: &monitor
    monitor: "{{ $CPPOL_MONITOR }}"

deployments:
  - name: cppol
    entrypoint: flows.nightly.nightly
    parameters: *monitor
    work_pool: *pool
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC  # the monitor's own

  - name: cppol
    entrypoint: flows.backfill.backfill
    parameters: *monitor
    work_pool: *pool

  - name: cppol
    entrypoint: flows.labeling.labeling
    parameters: *monitor
    work_pool: *pool
