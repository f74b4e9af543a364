package view;

import java.util.Properties;

/** Command-line arguments of the form {@code name=value}. */
final class Arguments {
  private Arguments() {}

  static Properties parse(String[] args) {
    Properties settings = new Properties();
    for (String argument : args) {
      String[] pair = argument.split("=", 2);
      settings.put(pair[0], pair[1]);
    }
    return settings;
  }
}
