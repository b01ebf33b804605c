# A local trial: `docker compose up --build`. Every port is bound to 127.0.0.1, and nothing asks for a password.
#   the page   http://127.0.0.1:9464    Prometheus  http://127.0.0.1:9090
#   Grafana    http://127.0.0.1:3000    Kafka       127.0.0.1:9092
name: tidemine

x-tidemine: &tidemine
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TIDEMINE_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  volumes:
    - ./config:/etc/tidemine:ro

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:19092"]
      interval: 10s
      timeout: 20s
      start_period: 60s

  tidemine:
    <<: *tidemine
    command: [run, -c, /etc/tidemine/shop.toml]
    ports: ["127.0.0.1:9464:9464"]
    environment:
      TIDEMINE_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
      # The port is published on loopback only. Before you publish it further, set TIDEMINE_HTTP__TOKEN instead.
      TIDEMINE_HTTP__PUBLIC: "true"
      TIDEMINE_HTTP__ALLOWED_HOSTS: '["localhost"]'
    stop_grace_period: 90s
    depends_on:
      kafka: {condition: service_healthy}

  producer:
    <<: *tidemine
    command: [demo, --send, --seconds, "0", -c, /etc/tidemine/shop.toml]
    healthcheck: {disable: true}
    depends_on:
      tidemine: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus]

volumes:
  kafka:
