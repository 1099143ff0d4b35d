# One image for all three daemons and the command line. Build it from the repository's root.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/blindfair \
    && /opt/blindfair/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.11-slim
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists
COPY --from=build /opt/blindfair /opt/blindfair
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home blindfair \
    && install -d -o blindfair -g blindfair \
        /var/lib/blindfair /trust /credentials/modeler /credentials/regulator /out
# Containers run with a read-only root, so compiled kernels are cached in /tmp.
ENV PATH=/opt/blindfair/bin:$PATH \
    BLINDFAIR_HOME=/var/lib/blindfair \
    NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
CMD ["blindfair", "serve"]
