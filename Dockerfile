FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=generative,endpoints,s3
# Plain `torch` is a CUDA build of several GB.
ARG TORCH=torch==2.13.0+cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# Further requirements, such as exact versions.
ARG PINS=
ENV PATH=/opt/pasp/venv/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PASP_CACHE=/opt/pasp/cache \
    HF_HOME=/tmp/huggingface
RUN python -m venv /opt/pasp/venv \
    && pip install --no-deps "$TORCH" ${TORCH_INDEX:+--index-url "$TORCH_INDEX"}
COPY . /src
RUN pip install "/src[$EXTRAS]" "$TORCH" $PINS
# The fonts and tables stay. What they were made from does not.
RUN pasp fetch && rm -rf "$PASP_CACHE/downloads" && chmod -R a+rX "$PASP_CACHE"

FROM python:3.11-slim-bookworm
ARG SYSTEM_PACKAGES=
RUN [ -z "$SYSTEM_PACKAGES" ] || (apt-get update \
    && apt-get install -y --no-install-recommends $SYSTEM_PACKAGES && rm -rf /var/lib/apt/lists/*)
# A new named volume takes the owner and mode of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home pasp \
    && install -d -o pasp -g pasp -m 755 /var/lib/pasp /models /secrets /adapters /weights
COPY --from=build /opt/pasp /opt/pasp
ENV PATH=/opt/pasp/venv/bin:$PATH \
    PASP_CACHE=/opt/pasp/cache \
    PASP_HOME=/var/lib/pasp \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/pasp
CMD ["pasp", "--help"]
