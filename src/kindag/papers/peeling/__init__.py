"""Layer peeling: TL, Global-Trans and Local-Trans of Ren, He and Wang, and the layer-level transfer between them."""
