import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** WordPiece for plain English, padded to a fixed length. Without a vocabulary, words are hashed. */
final class Tokenizer {
  private static final int LENGTH = 32;
  private static final int UNKNOWN = 100;
  private static final int START = 101;
  private static final int END = 102;

  private final Map<String, Integer> vocabulary = new HashMap<>();

  Tokenizer(Path vocabularyFile) throws IOException {
    if (vocabularyFile != null) {
      for (String piece : Files.readAllLines(vocabularyFile)) {
        vocabulary.put(piece, vocabulary.size());
      }
    }
  }

  Map<String, long[]> encode(String text) {
    List<Integer> pieces = new ArrayList<>(List.of(START));
    for (String word : text.toLowerCase(Locale.ROOT).split("\\s+|(?=\\p{Punct})")) {
      split(word, pieces);
    }
    int count = Math.min(pieces.size(), LENGTH - 1);
    long[] ids = new long[LENGTH];
    Arrays.setAll(ids, at -> at < count ? pieces.get(at) : at == count ? END : 0);
    long[] mask = new long[LENGTH];
    Arrays.fill(mask, 0, count + 1, 1);
    return Map.of("input_ids", ids, "attention_mask", mask, "token_type_ids", new long[LENGTH]);
  }

  private void split(String word, List<Integer> pieces) {
    if (vocabulary.isEmpty()) {
      pieces.add(Math.floorMod(word.hashCode(), TinyModel.WORDS));
      return;
    }
    for (int start = 0, end = word.length(); start < word.length(); end--) {
      Integer piece = end == start ? Integer.valueOf(UNKNOWN) : vocabulary.get((start == 0 ? "" : "##") + word.substring(start, end));
      if (piece != null) {
        pieces.add(piece);
        start = end == start ? word.length() : end;
        end = word.length() + 1;
      }
    }
  }
}
