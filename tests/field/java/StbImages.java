// A Javalin service decodes uploads with LWJGL's stb_image, through JNI, and never frees the pixels.
// needs: jars/field-services
// kind: leak
// holder: lost
// bytes: 150 x 1M
package com.acme;

import io.javalin.Javalin;
import io.javalin.http.Context;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.lwjgl.stb.STBImage;

final class StbImages {
  private final ByteBuffer upload = ByteBuffer.allocateDirect(Load.MIB);

  private StbImages() {
    upload.put("P6 512 512 255\n".getBytes(StandardCharsets.US_ASCII)).rewind();
  }

  private void classify(Context context) {
    int[] width = {0};
    int[] height = {0};
    ByteBuffer pixels = STBImage.stbi_load_from_memory(upload, width, height, new int[1], 4); // GUILTY
    context.result(width[0] + " x " + height[0] + ", class " + pixels.get(0));
    if (Load.HEALTHY) {
      STBImage.stbi_image_free(pixels);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Javalin server = Javalin.create().get("/classify/{request}", new StbImages()::classify).start("127.0.0.1", 0);
    try {
      Load.http(150, server.port(), "/classify");
    } finally {
      server.stop();
    }
  }
}
