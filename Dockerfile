FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY algorithms algorithms
COPY service service
RUN python -m venv /opt/tidemine && /opt/tidemine/bin/pip install --no-cache-dir -c constraints.txt ".[registry]"
ENV PATH=/opt/tidemine/bin:$PATH NUMBA_CACHE_DIR=/opt/tidemine/kernels
# Compile for processor families, not for the processor that builds the image.
RUN set -e; \
    for family in $(python -c 'from tidemine.common.kernel_cache import portable_processors as p; print(*p())'); do \
        export NUMBA_CPU_NAME=$family NUMBA_CPU_FEATURES=; \
        python -m tidemine.warm_up; \
        python -c 'from tidemine_service.kafka.unpacking import unpack; unpack([])'; \
    done

FROM python:3.11-slim
COPY --from=build /opt/tidemine /opt/tidemine
ENV PATH=/opt/tidemine/bin:$PATH NUMBA_CACHE_DIR=/opt/tidemine/kernels
RUN useradd --uid 10001 --create-home tidemine
USER 10001
WORKDIR /home/tidemine

ENV TIDEMINE_HTTP__HOST=0.0.0.0
EXPOSE 9464
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["tidemine"]
CMD ["run", "-c", "/etc/tidemine/tidemine.toml"]
