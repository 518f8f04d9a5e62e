# Deploys a monitor's three flows to "cppol-docker", a work pool of the type docker. From this folder:
#   DO_NOT_TRACK=1 CPPOL_NAME=intents CPPOL_MONITOR=s3://bucket/intents CPPOL_IMAGE=cppol \
#       prefect deploy --all --prefect-file prefect-docker.yaml
# A container keeps no files, so the monitor must be in a bucket, or in one of `volumes`.
# A worker gives a container none of its environment. So put the storage's credentials and each `env:` secret
# in /etc/cppol/secrets.env on the Docker host, as NAME='value' lines. The image's user (1000) must be able to read it.
name: cppol

# The image has the code.
pull: []

definitions:
  containers: &containers
    name: cppol-docker
    job_variables:
      image: "{{ $CPPOL_IMAGE }}"
      image_pull_policy: IfNotPresent
      auto_remove: true
      mem_limit: 4g  # cppol starts as many workers as fit in this
      volumes: ["/etc/cppol:/etc/cppol:ro"]
      # Secrets that were given in `env` would be stored in Prefect, for anyone there to read.
      command: python -m dotenv --file /etc/cppol/secrets.env run prefect flow-run execute
      env:
        CPPOL_CRASH_NOTICE: trigger  # the last deployment below sends it

  monitor: &monitor
    name: "{{ $CPPOL_NAME }}"
    parameters:
      monitor: "{{ $CPPOL_MONITOR }}"
    tags: [cppol-container]
    # Containers cannot see each other's locks. If two flows overlap, the later commit fails and stores nothing.
    concurrency_limit: 1
    work_pool: *containers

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

  # A dead container cannot send a notice, so Prefect starts another that does. All monitors share this one.
  - name: cppol
    entrypoint: flows.crashes.crash_notice
    work_pool: *containers
    triggers:
      - expect: [prefect.flow-run.Crashed]
        match_related:
          prefect.resource.id: prefect.tag.cppol-container
        parameters:
          run: "{{ event.resource.id }}"
