FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/shortlist \
    && /opt/shortlist/bin/pip install --no-cache-dir --constraint constraints.txt ".[s3]"

FROM python:3.11-slim
COPY --from=build /opt/shortlist /opt/shortlist
RUN useradd --create-home --uid 1000 shortlist \
    && install -d -o shortlist -m 700 /data /cache /backups
USER shortlist
WORKDIR /home/shortlist
ENV PATH=/opt/shortlist/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SHORTLIST_HOME=/data \
    SHORTLIST_CACHE=/cache
EXPOSE 8000
CMD ["shortlist", "web", "--host", "0.0.0.0"]
