import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Random;

/** An ONNX model for when MiniLM cannot be downloaded: it looks each token up in a random table. */
final class TinyModel {
  static final int WORDS = 256;
  private static final int WIDTH = 384;
  private static final int FLOAT = 1;
  private static final int INT64 = 7;

  private TinyModel() {}

  /** The numbers are the field numbers of onnx.proto. */
  static byte[] bytes() {
    ByteBuffer weights = ByteBuffer.allocate(WORDS * WIDTH * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    for (Random random = new Random(1); weights.hasRemaining(); ) {
      weights.putFloat((float) random.nextGaussian());
    }
    Message table = new Message().add(1, WORDS).add(1, WIDTH).add(2, FLOAT).add(8, "table").add(9, weights.array());
    Message lookUp = new Message().add(1, "table").add(1, "input_ids").add(2, "tokens").add(4, "Gather");
    Message graph = new Message().add(1, lookUp).add(2, "tiny").add(5, table)
        .add(11, tensor("input_ids", INT64)).add(12, tensor("tokens", FLOAT));
    return new Message().add(1, 8).add(7, graph).add(8, new Message().add(2, 13)).bytes.toByteArray();
  }

  private static Message tensor(String name, int elementType) {
    return new Message().add(1, name).add(2, new Message().add(1, new Message().add(1, elementType)));
  }

  private static final class Message {
    final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

    Message add(int field, int number) {
      return varint(field << 3).varint(number);
    }

    Message add(int field, byte[] content) {
      varint(field << 3 | 2).varint(content.length).bytes.writeBytes(content);
      return this;
    }

    Message add(int field, String text) {
      return add(field, text.getBytes(StandardCharsets.UTF_8));
    }

    Message add(int field, Message part) {
      return add(field, part.bytes.toByteArray());
    }

    private Message varint(int number) {
      for (; number > 127; number >>>= 7) {
        bytes.write(number & 127 | 128);
      }
      bytes.write(number);
      return this;
    }
  }
}
