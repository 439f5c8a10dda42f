"""From classes of equal signatures to clusters, their representatives, reasons and error."""
