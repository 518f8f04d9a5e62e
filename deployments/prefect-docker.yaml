# Deploys a monitor's three flows to "cppol-docker", a work pool of the type docker. From this folder:
#   CPPOL_NAME=intents CPPOL_MONITOR=s3://bucket/intents CPPOL_IMAGE=cppol \
#       prefect deploy --all --prefect-file prefect-docker.yaml
# A container keeps no files, so the monitor must be in a bucket, or in one of `volumes`.
name: cppol

# The image has the code.
pull: []

definitions:
  monitor: &monitor
    name: "{{ $CPPOL_NAME }}"
    parameters:
      monitor: "{{ $CPPOL_MONITOR }}"
    # Containers cannot see each other's locks. If two flows overlap, the later commit fails and stores nothing.
    concurrency_limit: 1
    work_pool:
      name: cppol-docker
      job_variables:
        image: "{{ $CPPOL_IMAGE }}"
        image_pull_policy: IfNotPresent
        auto_remove: true
        mem_limit: 4g  # cppol starts as many workers as fit in this
        volumes: []

deployments:
  - <<: *monitor
    entrypoint: flows.nightly.nightly
    schedules:
      - cron: "0 4 * * *"
        timezone: Europe/Paris  # the monitor's own

  - <<: *monitor
    entrypoint: flows.backfill.backfill

  - <<: *monitor
    entrypoint: flows.labeling.labeling
