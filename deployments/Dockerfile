# From the project's root:  docker build --file deployments/Dockerfile --tag cppol .
FROM python:3.12-slim

ENV DO_NOT_TRACK=1 \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    NUMBA_CACHE_DIR=/tmp/numba

# Add what your monitors need: dask, delta, duckdb, label-studio, postgresql, sqlite.
ARG EXTRAS=postgresql
COPY pyproject.toml constraints.txt README.md /src/
COPY cppol /src/cppol
COPY flows /src/flows
COPY tasks /src/tasks
RUN python -m pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]"

RUN useradd --create-home --uid 1000 cppol
USER cppol
WORKDIR /home/cppol
CMD ["cppol", "--help"]
