# One image for all three daemons and the command line. Build it from the repository's root.
FROM python:3.11-slim-trixie AS build
COPY . /source
ARG PIP_CONSTRAINT=/source/constraints.txt
ARG PIP_BUILD_CONSTRAINT=/source/constraints.txt
RUN python -m venv /opt/blindfair \
    && /opt/blindfair/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.11-slim-trixie
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists
COPY --from=build /opt/blindfair /opt/blindfair
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home blindfair \
    && install -d -o blindfair -g blindfair \
        /var/lib/blindfair /trust /credentials/modeler /credentials/regulator /out
# Kernels are compiled for the host's processor, once, and kept in the party's own volume.
ENV PATH=/opt/blindfair/bin:$PATH \
    BLINDFAIR_HOME=/var/lib/blindfair \
    NUMBA_CACHE_DIR=/var/lib/blindfair/kernels
USER 10001:10001
CMD ["blindfair", "serve"]
