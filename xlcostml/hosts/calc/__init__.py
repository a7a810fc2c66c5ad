"""The LibreOffice Calc host: the extension, its builder and the engine process that it starts."""
