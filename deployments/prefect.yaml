# Deploys a monitor's three flows to the work pool "cppol". From this folder:
#   DO_NOT_TRACK=1 CPPOL_NAME=intents CPPOL_MONITOR=/srv/intents prefect deploy --all
# CPPOL_MONITOR is the monitor's absolute path or s3:// URL, as the worker sees it.
name: cppol

# cppol is installed where the worker runs, so there is no code to fetch.
pull: []

definitions:
  monitor: &monitor
    name: "{{ $CPPOL_NAME }}"
    parameters:
      monitor: "{{ $CPPOL_MONITOR }}"
    work_pool:
      name: cppol
      job_variables:
        env:  # a worker imports Prefect before cppol can turn its telemetry off
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

deployments:
  - <<: *monitor
    entrypoint: flows.nightly.nightly
    schedules:
      - cron: "0 2 * * *"  # as the monitor's schedule.cron
        timezone: Europe/Paris  # the monitor's own

  - <<: *monitor
    entrypoint: flows.backfill.backfill

  - <<: *monitor
    entrypoint: flows.labeling.labeling
