module jaeger

go 1.26.0

require github.com/jaegertracing/jaeger v1.75.0
