// A Spring Boot jar gives each tenant its own Spring AI model.
// With its tokenizer, each MiniLM adds 160 MiB of resident memory, and 200 MiB by mallinfo2.
// needs: jars/field-spring conda/torch field models/minilm
// build: boot
// options: -XX:+UseSerialGC -Xmx288m -Xmn16m
// kind: leak or duplicate-model
// holder: held models
// bytes: 6 x 160M to 6 x 200M
package com.acme;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.transformers.TransformersEmbeddingModel;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

@SpringBootApplication
@RestController
class SpringTenants {
  private final Map<String, EmbeddingModel> models = new ConcurrentHashMap<>();

  private EmbeddingModel load(String tenant) {
    var model = new TransformersEmbeddingModel();
    model.setModelResource(Load.MODELS.resolve("minilm.onnx").toUri().toString());
    model.setTokenizerResource(Load.MODELS.resolve("encoder/tokenizer.json").toUri().toString());
    model.setDisableCaching(true);
    try {
      model.afterPropertiesSet(); // GUILTY
    } catch (Exception cause) {
      throw new IllegalStateException("no model for " + tenant, cause);
    }
    return model;
  }

  @GetMapping("/embed/{request}")
  float[] embed(@PathVariable int request) {
    String tenant = "tenant-" + request / 5;
    return models.computeIfAbsent(Load.HEALTHY ? "everyone" : tenant, this::load).embed("A question of " + tenant);
  }

  public static void main(String[] arguments) throws Exception {
    try (var context = SpringApplication.run(SpringTenants.class, "--server.address=127.0.0.1", "--server.port=0")) {
      context.getBean(SpringTenants.class).embed(0);
      Load.http(30, context.getEnvironment().getRequiredProperty("local.server.port", Integer.class), "/embed");
    }
  }
}
